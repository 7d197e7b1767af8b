"""From bytes to text, for configs and tables alike, so that both spell a class the same way."""

# Unicode, and the code pages that Windows saves in. Rarer ones would only make the guess worse.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "big5"),
]  # fmt: skip


def encoding_of(content: bytes) -> str | None:
    """None for what is not text."""
    import chardet

    whole = max(len(content), 1)
    return chardet.detect(content, max_bytes=whole, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
