"""A LaTeX table and PDF figures of the runs that the user chose and named."""
