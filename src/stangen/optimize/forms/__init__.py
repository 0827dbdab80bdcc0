"""The changes of variables that adapt a program to the pilot, and the choice among them."""
