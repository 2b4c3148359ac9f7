stallmap_feature(BACKEND uring cuda/cufile)
