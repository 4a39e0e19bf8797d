"""Raises `ImportError` if `royalesim` is the unrelated PyPI project of the same name."""

import royalesim

if not hasattr(royalesim, "BUILD_DIGEST"):
    raise ImportError(
        f"The royalesim at {royalesim.__file__} is another project of the same name. Uninstall it, "
        "and install packages/royalesim from the repository that this royalegym came from."
    )
