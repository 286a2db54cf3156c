"""Statistics of runs: `counting` folds their logs, and `reports` selects from the counts."""
