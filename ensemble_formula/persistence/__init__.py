"""Saved models, whose format docs/saved-models.md describes.

`encoding` turns a fit into JSON, arrays and text, and `decoding` turns them back. Both go by the
list in `classes`. `privacy` chooses what is written of the training rows.
`archive` is the zip file around them.
"""
