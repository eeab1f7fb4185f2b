"""Results for people to read: tables for a terminal, and self-contained HTML pages."""
