stallmap_feature(BACKEND cuda)
