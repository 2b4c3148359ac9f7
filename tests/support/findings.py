"""What holds for every finding of a JSON summary. judging.hpp asks the same of made-up records."""


def flaws(finding):
    """What its fields leave unsaid, or where they contradict each other."""
    hosts, scope, slow = finding["hosts"], finding["scope"], finding["kind"].startswith("slow_")
    checks = {
        "it names hosts, and its scope is the job": hosts and scope == "job",
        "its scope needs a host": not hosts and scope in ("host", "device"),
        "it names ranks, and not their hosts": not hosts and finding["ranks"],
        "its scope needs a device": scope == "device" and not finding["device"],
        "its scope needs a switch": scope == "leaf" and not finding["switch"],
        "it does not say which part is slow": slow and finding["part"] == "measurement",
        "it does not say how slow": slow and not finding["figures"],
        "a figure is not a number": None in finding["figures"].values(),
    }
    return [f"{finding['kind']}: {flaw}" for flaw, found in checks.items() if found]
