stallmap_feature()
