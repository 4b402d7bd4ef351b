from motiondb.labels.trained import annotate as annotate
