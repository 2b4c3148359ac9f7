stallmap_feature(UNTIMED USES links sweep)
