"""From a waveform and the motion to a motor command."""
