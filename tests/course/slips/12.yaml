choose_part: [ms - megabytes / speed, ms]
