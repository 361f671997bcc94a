"""Finds the layout calls in torch source that go wrong once its prefix is swapped, and mends them.

    statements, expressions, names, facts   read a file, and keep what is known about each value
    calls, forms, samples                   make a template of a call, and values for its holes
    running, verdict                        run it in torch's dialect and in the target's
    editing, rewrites, mending              search for a spelling that is right in both
    script, spy                             take the values from a real run instead
    source, review, explaining, report      files, and what is said about them

All that it knows about Paddle and MindSpore comes from their dialects.
"""
