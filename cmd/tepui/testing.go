package main

func testingCommands() []command { return nil }

func (f *nodeFlags) addTestingFlags() {}
