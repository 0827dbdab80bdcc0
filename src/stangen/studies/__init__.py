"""Many fits: recovery, calibration, sensitivity and pooling."""
