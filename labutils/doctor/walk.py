from labutils.doctor.diagnosis import diagnose as diagnose  # TRANSITION: the whole file
