"""The transfer functions as sympy expressions, with the extra `symbolic`."""

from dataclasses import dataclass
from typing import Any

from seadaq.errors import InputError
from seadaq.model.plant import TYPES
from seadaq.model.transfer import require_one_of, solve_balances

try:
    import sympy
except ImportError as error:
    raise InputError(
        "symbolic output needs sympy: install seadaq with its extra, as in "
        "`pip install '.[symbolic]'` in its folder"
    ) from error

_SYMBOLS = {
    "motor_torque": "tau_m",
    "external_torque": "tau_ext",
    "motor_angle": "theta_m",
    "deflection": "theta_s",
    "load_angle": "theta_l",
    "output_torque": "tau_out",
    "load_force": "f_2",
    "position_command": "u",
    "load_velocity": "v_2",
    "spring_force": "f_1",
}
s, _D = sympy.symbols("s D")


@dataclass(frozen=True)
class Formulas:
    """Transfer functions in `s` over one denominator."""

    numerators: dict[tuple[str, str], Any]
    """By output and source."""
    denominator: Any

    def expression(self, output: str, source: str) -> Any:
        return self.numerators[output, source] / self.denominator

    def as_text(self) -> list[str]:
        """One equation a line, whose right side sympy reads back."""
        lines = [f"D = {sympy.sstr(self.denominator, order='none')}"]
        for (output, source), numerator in self.numerators.items():
            lines.append(f"{output} / {source} = {numerator / _D}")
        return lines

    def as_latex(self) -> list[str]:
        lines = [f"D = {sympy.latex(self.denominator, order='none')}"]
        for (output, source), numerator in self.numerators.items():
            ratio = sympy.Symbol(_SYMBOLS[output]) / sympy.Symbol(_SYMBOLS[source])
            lines.append(sympy.latex(sympy.Eq(ratio, numerator / _D)))
        return lines


def sea_formulas(actuator_type: str = "general", *, locked: bool = False) -> Formulas:
    """In J_m, B_m, J_s, B_s, K_s, J_l, B_l, and N or else alpha and beta."""
    require_one_of(actuator_type, (*TYPES, "general"))
    j_m, b_m, j_s, b_s, k_s, j_l, b_l, n = sympy.symbols("J_m B_m J_s B_s K_s J_l B_l N")
    alpha, beta = sympy.symbols("alpha beta")
    numerators, denominator = solve_balances(
        alpha,
        beta,
        motor=j_m * s**2 + b_m * s,
        spring=k_s if actuator_type == "fsea" else j_s * s**2 + b_s * s + k_s,
        load=None if locked else j_l * s**2 + b_l * s,
    )

    def geared(polynomial: Any, arrange: Any) -> Any:
        if actuator_type == "general":
            return arrange(sympy.expand(polynomial))
        # Both sides are divided by beta squared, which clears the fractions in N.
        before = sympy.Dummy()
        cleared = (polynomial / beta**2).subs({alpha: n / before, beta: 1 / before})
        per_beta = {"fsea": n, "rfsea": 1, "tfsea": n - 1}[actuator_type]
        return arrange(sympy.expand(cleared)).subs(before, per_beta)

    return Formulas(
        {
            (output, source): geared(numerator, sympy.factor)
            for source, row in numerators.items()
            for output, numerator in row.items()
        },
        _by_powers(geared(denominator, lambda each: sympy.collect(each, s))),
    )


def position_controlled_formulas() -> Formulas:
    """A motor that follows x_1 = R u, a spring k, and a mass m that is pushed by f_2."""
    k, m, r, u, x_1, x_2, v_2, f_1, f_2 = sympy.symbols("k m R u x_1 x_2 v_2 f_1 f_2")
    balances = [x_1 - r * u, f_1 - k * (x_2 - x_1), m * s * v_2 - (f_2 - f_1), v_2 - s * x_2]
    solved = sympy.solve(balances, [x_1, x_2, v_2, f_1])
    denominator = sympy.denom(sympy.together(solved[v_2]))
    return Formulas(
        {
            (output, source): sympy.factor(sympy.diff(solved[signal], cause) * denominator)
            for source, cause in (("position_command", u), ("load_force", f_2))
            for output, signal in (("load_velocity", v_2), ("spring_force", f_1))
        },
        _by_powers(denominator),
    )


def _by_powers(polynomial: Any) -> Any:
    terms = sorted(polynomial.args, key=lambda term: -sympy.degree(term, s))
    return sympy.Add(*terms, evaluate=False)
