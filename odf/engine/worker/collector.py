"""Has Python's cycle collector wait longer while large batches of quick steps follow each other.

Nearly all that such a batch makes is freed with its commit, and looking through it before that takes a twelfth of the
time. Slower steps may leave large cycles behind, so for those the program's own threshold holds.
"""

import gc

_PATIENT = 20_001
"""Objects that are made, less those freed, between two looks. It is odd, to tell it from a program's own choice."""
_usual = gc.get_threshold()[0]


def be_patient(patient: bool) -> None:
    global _usual
    young, *older = gc.get_threshold()
    if patient and 0 < young < _PATIENT:
        _usual = young
        gc.set_threshold(_PATIENT, *older)
    elif not patient and young == _PATIENT:
        gc.set_threshold(_usual, *older)
