stallmap_feature(USES links sweep)
