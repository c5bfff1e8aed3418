"""What the daemon and the doctor use of a driver."""

from seadaq._cext.link import Link

Driver = Link
