stallmap_feature(BACKEND cuda/cufile)
