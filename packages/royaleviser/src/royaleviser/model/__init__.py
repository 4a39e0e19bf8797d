"""The viewer's data model, which does not depend on pygame."""
