"""The one route from rows and draws to values, which every question takes."""
