"""What the model predicts before the motor moves: stability, gains and peaks."""
