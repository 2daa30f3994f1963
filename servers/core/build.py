"""Whether this installation was compiled by mypyc."""


def describe_build() -> str:
    return "interpreted" if __file__.endswith(".py") else "compiled"
