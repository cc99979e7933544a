"""The files of a sweep and of a paper: tables, figures and LaTeX."""
