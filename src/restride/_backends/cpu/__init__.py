"""The C++ core as a back end."""
