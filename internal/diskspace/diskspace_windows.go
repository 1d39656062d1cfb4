package diskspace

import "golang.org/x/sys/windows"

func readUsage(directory string) (Usage, error) {
	path, err := windows.UTF16PtrFromString(directory)
	if err != nil {
		return Usage{}, err
	}
	var free, total uint64
	err = windows.GetDiskFreeSpaceEx(path, &free, &total, nil)
	return Usage{Total: int64(total), Free: int64(free)}, err
}
