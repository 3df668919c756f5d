from fixtures import session  # noqa: F401
