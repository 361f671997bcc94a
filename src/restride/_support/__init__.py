"""Small helpers that know nothing about layouts."""
