"""The tokens that nest, for code that reads SQL's text where a tree has no positions."""

from __future__ import annotations

from sqlglot.tokenizer_core import TokenType

OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)

DEPTHS = dict.fromkeys(OPENING, 1) | dict.fromkeys(CLOSING, -1)
"""By how much a token changes the depth."""
DEPTHS_WITH_CASE = DEPTHS | {TokenType.CASE: 1, TokenType.END: -1}
