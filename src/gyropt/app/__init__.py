"""The local web page. It makes the command line's library calls, and shows the report's figures.

`server` starts it, `page` holds the four tabs, and `state` holds what outlives a reload.
"""
