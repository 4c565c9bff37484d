package main

func (f *nodeFlags) addHBaseFlags() {}
