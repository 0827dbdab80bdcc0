"""An outcome's line: its column, its families and its additions."""
