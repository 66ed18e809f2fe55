"""MuJoCo's pipeline, one stage to a module, written over `gpusim.codegen` scalars.

Start reading at `step.py`. Every stage runs on plain floats as well as on symbols. Names that
exist in MuJoCo (`cdof`, `qfrc_bias`, `solimp`) mean what they mean there.
"""
