from motiondb.labels.training import Models as Models
