"""Saying which header won and why. The logic only: `reports` draws the results."""
