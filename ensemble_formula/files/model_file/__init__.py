"""The format of a saved model, which docs/saved-models.md describes.

`writing` turns a fit into JSON, arrays and text, and `reading` turns them back. Both go by the
list in `classes`. `privacy` chooses what is written of the training rows.
`archive` is the zip file around them.
"""
