"""Runs many fits, on this machine or a cluster, and resumes them from a folder."""
