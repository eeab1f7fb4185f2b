"""The report for court: one comparison, on pages that print."""

from thenar.report.casework import match_page as match_page
