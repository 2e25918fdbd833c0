# Follows Verilator's own makefile. The model is compiled as two files, since its headers are large:
# what runs in every cycle, and what runs once.
FOLD := $(dir $(lastword $(MAKEFILE_LIST)))fold.awk
OPT =
OPT_FAST = -O1
OPT_GLOBAL = -O0
.DEFAULT_GOAL := core

core: model.o model__Slow.o $(VK_USER_OBJS) $(VK_GLOBAL_OBJS)
	$(LINK) $(LDFLAGS) $^ $(LDLIBS) -o $@

model.cpp: $(addsuffix .cpp,$(VM_FAST))
model__Slow.cpp: $(addsuffix .cpp,$(VM_SLOW))
model.cpp model__Slow.cpp:
	awk -f $(FOLD) $^ >$@

model.o: model.cpp
	$(OBJCACHE) $(CXX) $(CXXFLAGS) $(CPPFLAGS) $(OPT_FAST) -c -o $@ $<

model__Slow.o: model__Slow.cpp
	$(OBJCACHE) $(CXX) $(CXXFLAGS) $(CPPFLAGS) $(OPT_SLOW) -c -o $@ $<
