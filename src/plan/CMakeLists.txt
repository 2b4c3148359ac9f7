stallmap_feature(UNTIMED)
