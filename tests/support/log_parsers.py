"""Three ways in which sites' tools read the log of nccl-tests, written from their descriptions."""


def superbench(log):
    """The first bus bandwidth by size, from the lines between two markers. Columns count from the right."""
    lines = log.splitlines()
    first, last = (
        max(at for at, line in enumerate(lines) if mark in line)
        for mark in ("out-of-place", "Out of bounds values")
    )
    (names,) = (line.split() for line in lines[first:last] if "time" in line and "busbw" in line)
    size, busbw = (names.index(name) - len(names) for name in ("size", "busbw"))
    rows = [line.split() for line in lines[first:last] if not line.startswith("#")]
    return {int(row[size]): float(row[busbw]) for row in rows if int(row[size])}


def google(log):
    """The in-place bus bandwidth by size, from any line of 13 fields whose third is float."""
    rows = [line.split() for line in log.splitlines()]
    return {int(row[0]): float(row[11]) for row in rows if len(row) == 13 and row[2] == "float"}


def azure(log):
    """The average, from the first line with the word. None if any line says FAILED."""
    return (
        None
        if "FAILED" in log
        else float(next(line for line in log.splitlines() if "bandwidth" in line).split()[5])
    )
