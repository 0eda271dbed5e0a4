"""The parts of rbpt_paper.py and coinp_paper.py."""
