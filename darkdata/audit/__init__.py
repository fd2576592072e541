"""Looking into datasets: faults, copies, statistics and reports."""
