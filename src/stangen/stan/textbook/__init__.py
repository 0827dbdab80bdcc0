"""Programs that people take away: they run on a table's columns, and Stan derives the rest."""
