# What pip installs where the program cannot be compiled.
cmake_minimum_required(VERSION 3.22)
project(stallmap LANGUAGES NONE)
install(PROGRAMS stallmap TYPE BIN COMPONENT program)
