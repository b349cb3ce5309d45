"""Every public job beside its best peer, at three sizes. Run `python -m bench.survey`."""
