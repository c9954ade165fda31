from tools.soak import soak


def test_each_kind_of_fault_once(tmp_path):
    """Recovery times and memory are judged by the full run, on a quiet machine."""
    findings = soak(tmp_path, hours=0.2, faults=23)
    assert findings.violations == []
    assert len(findings.recovery_s) == 23
    assert findings.counts["grants"] == 5
    assert findings.counts["member visits named"] > 0
    assert findings.open_files[-1] <= findings.open_files[0] + 1
