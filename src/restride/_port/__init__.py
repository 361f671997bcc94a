"""Porting between frameworks: translating a call, and comparing a port with its original."""
