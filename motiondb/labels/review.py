from motiondb.labels.evaluation import review as review
