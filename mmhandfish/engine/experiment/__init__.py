"""The ablation of the handfish paper (its Table I), on any dataset."""
