from labutils.doctor.report import format_diagnoses  # TRANSITION: the whole file

diagnoses = format_diagnoses
