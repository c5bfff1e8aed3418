"""The colours of all plots. The live window uses them without importing Matplotlib."""

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MEASURED, MODEL = COLOURS[:2]
TEXT, FAINT, MUTED, CAUTION, ALARM = "#2b3138", "#5f6770", "#7a828c", "#b85c00", "#c62828"
