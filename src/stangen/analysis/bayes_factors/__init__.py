"""Bayes factors, by bridge sampling."""
