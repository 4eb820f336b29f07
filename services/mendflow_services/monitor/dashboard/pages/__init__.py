"""A module for each page: it reads what the page shows, and a template lays that out."""
