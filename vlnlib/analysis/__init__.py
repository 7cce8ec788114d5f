"""What recorded runs show: statistics, the papers' claims and numbers, and kinds of failure."""
